"""What was analysed: the window, the beats of each class, the noise."""

import numpy as np

from heartage_signal.analysis import Analysis
from heartage_signal.beats import CLASS_NAMES
from heartage_signal.measure import NOTHING, Family, Measure, Needs, Values


def compute(analysis: Analysis) -> Values:
    per_class = np.bincount(analysis.beats.classes, minlength=len(CLASS_NAMES)).tolist()
    return {
        "start_s": analysis.recording.start_s,
        "duration_s": analysis.recording.duration_s,
        "beats": sum(per_class),
        **{f"{name}_beats": count for name, count in zip(CLASS_NAMES, per_class, strict=True)},
        "averaged_beats": analysis.average_beat.beats,
        "noisy_beats": len(analysis.stack.rows) - analysis.average_beat.beats,
        "noise_uv": 1000 * analysis.average_beat.noise_mv.max(),
    }


FAMILY = Family(
    "Window, beats and noise",
    compute,
    (
        Measure("start_s", "Window start", "s", "Where the analysed window begins in the recording", NOTHING),
        Measure("duration_s", "Window length", "s", "Length of the analysed window", NOTHING),
        Measure("beats", "Beats", "", "QRS complexes detected", NOTHING),
        Measure("normal_beats", "Normal beats", "", "Beats of the dominant shape that come on time", NOTHING),
        Measure(
            "premature_beats",
            "Premature beats",
            "",
            "Beats of the dominant shape that come early; none in fibrillation",
            NOTHING,
        ),
        Measure(
            "ventricular_beats",
            "Ventricular beats",
            "",
            "Beats of another shape that are early, blunt or wholly unlike",
            NOTHING,
        ),
        Measure(
            "unreadable_beats",
            "Unreadable beats",
            "",
            "Beats that noise, damage or an edge leaves unclassified",
            NOTHING,
        ),
        Measure("averaged_beats", "Averaged beats", "", "Beats in the averaged beat", NOTHING),
        Measure("noisy_beats", "Noisy beats", "", "Dominant beats left out of the average for their noise", NOTHING),
        Measure(
            "noise_uv",
            "Residual noise",
            "µV",
            "Standard error of the averaged P and T waves in the noisiest lead",
            Needs(conditions=("proportions", "scale")),
        ),
    ),
)
