"""`heartage annotate` over many recordings."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from heartage_model.app.inputs import Inputs
from heartage_model.app.rows import describe_failure
from heartage_model.app.run import progress_bar, say
from heartage_model.app.workers import run_in_order
from heartage_signal import annotate, read_ecg
from heartage_signal.io import record_name

Outcome = tuple[int, list[str]]  # the beats written, and messages


@dataclass(frozen=True)
class AnnotationTask:
    folder: Path
    repeated: frozenset[str]  # record names that several inputs share
    common: Path  # the folder that all of those lie under
    fs: float | None
    unit: str | None

    def __call__(self, path: str) -> Outcome:
        try:
            marks, target = annotate(read_ecg(path, fs=self.fs, unit=self.unit)), self._target(path)
            target.parent.mkdir(parents=True, exist_ok=True)
            marks.write(target)
        except OSError as error:
            return self.failed(path, f"{path}: cannot write its annotations: {error.strerror}")
        except Exception as error:  # one bad record never stops a cohort
            return self.failed(path, describe_failure(path, error))
        return int(marks.is_beat.sum()), [f"{path}: {note}" for note in marks.notes]

    def failed(self, path: str, reason: str) -> Outcome:
        return 0, [reason if reason.startswith(path) else f"{path}: {reason}"]

    def _target(self, path: str) -> Path:
        """Records of one name keep their folders, and other formats than WFDB their extension, so none is lost."""
        if (name := record_name(path)).casefold() not in self.repeated:
            return self.folder / f"{name}.ann"
        return self.folder / f"{str(_absolute(path).relative_to(self.common)).removesuffix('.hea')}.ann"


def annotate_all(inputs: Inputs, folder: Path, fs: float | None, unit: str | None, jobs: int | None) -> int:
    """Returns the exit status."""
    repeated = frozenset(
        name for name, count in Counter(record_name(path).casefold() for path in inputs).items() if count > 1
    )
    parents = {_absolute(path).parent for path in inputs if record_name(path).casefold() in repeated}
    task = AnnotationTask(folder, repeated, Path(os.path.commonpath(list(parents)) if parents else ""), fs, unit)
    folder.mkdir(parents=True, exist_ok=True)
    beats = failed = 0
    with progress_bar(inputs.count) as advance:
        for outcomes in run_in_order(task, inputs, inputs.count, jobs=jobs):
            for count, messages in outcomes:
                beats, failed = beats + count, failed + (not count)
                for message in messages:
                    say(message)
            advance(len(outcomes))
    say(f"{inputs.count - failed:,} annotated with {beats:,} beats, {failed:,} failed")
    return 1 if failed else 0


def _absolute(path: str) -> Path:
    return Path(os.path.normpath(Path(path).absolute()))
