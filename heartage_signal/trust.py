"""Stage 7: what about this recording can be believed. Measures name the conditions that they need."""

from dataclasses import dataclass
from itertools import permutations
from typing import Literal

import numpy as np

from heartage_signal import screening
from heartage_signal.averaging import AverageBeat, lead_mixture
from heartage_signal.beats import UNREADABLE, Beats
from heartage_signal.beats.timing import middle
from heartage_signal.delineation import WaveBoundaries
from heartage_signal.errors import UnmeasurableError
from heartage_signal.leads import CHEST_LEADS, INDEPENDENT_LEADS, INDEPENDENT_ROWS, STANDARD_LEADS
from heartage_signal.quality import Quality
from heartage_signal.recording import Recording
from heartage_signal.stacking import BeatStack

Rhythm = Literal["sinus", "fibrillation", "no_p_wave", "paced"]
Condition = Literal["beats", "sinus", "scale", "proportions", "p_wave", "qrs", "t_wave", "t_end"]
CONDITIONS: dict[Condition, str] = {
    "beats": "beats that stand clear of the noise",
    "sinus": "sinus rhythm",
    "scale": "a known, plausible voltage scale",
    "proportions": "leads whose gains agree",
    "p_wave": "clear P boundaries",
    "qrs": "clear QRS boundaries",
    "t_wave": "a T wave that stands clear of noise and other waves",
    "t_end": "a clear T offset",
}

MIN_PROMINENCE = 1.6  # a steady oscillation has about 1; the fastest real rhythms, over 2
QRS_SIZE_MV = (0.2, 15.0)  # peak to peak in the largest lead; the extremes of real hearts lie well inside
MAX_LIMB_MISMATCH = 0.05
FLAT_SHARE = 0.015  # of the largest lead's size: the lead holds no heartbeat
EMPTY_RESIDUALS = 9.0  # averaged noise alone spans about 7 times its RMS
QRS_REACH_S, QRS_STEEPNESS = 0.05, 3.0  # times the mean power of the slope; a clean lead has about 10
NOISY_SHARE = 0.08  # of the typical lead's size, left in the averaged lead
MAX_UNREADABLE_SHARE = 0.4
FIBRILLATION_IRREGULARITY = 0.05
# Signal-to-noise ratios are of RMS over the leads. Past these limits, a boundary under added real noise was
# too often outside its tolerance (benchmarks/noise_stress.py).
MIN_BEAT_SNR = 1.5  # of a single QRS
MIN_WAVE_SNR: dict[Condition, float] = {"p_wave": 1.3, "qrs": 6.0, "t_wave": 2.0, "t_end": 2.0}
MAX_DOUBT_MS: dict[Condition, float] = {"p_wave": 32.0, "qrs": 20.0, "t_wave": 80.0, "t_end": 40.0}
FLUTTER_REPETITION = 0.9  # a flutter wave that is locked to the QRS passes for a P wave, but it repeats
FLUTTER_BPM = 100  # above it, a regular rhythm without P waves has atrial waves lying on its T wave
_WIRING = {
    "arms_swapped": (
        ("I", "II", "III", "aVR", "aVL"),
        "the arm electrodes look swapped (or the heart lies on the right)",
    ),
    "inverted": (STANDARD_LEADS, "the leads look inverted (check the sign of the gain)"),
    "chest_leads": (CHEST_LEADS, "the chest leads look out of order or inverted"),
}
_NOT_SINUS: dict[Rhythm, str] = {
    "fibrillation": "an irregular rhythm without P waves (atrial fibrillation or flutter)",
    "no_p_wave": "no sinus P wave precedes the QRS (flutter, block or a junctional rhythm)",
    "paced": "the heart is paced",
}


@dataclass(frozen=True, eq=False)
class Trust:
    rhythm: Rhythm
    doubts: dict[Condition, str]  # the conditions that fail, and why
    lead_faults: dict[str, str]  # the standard leads that cannot be used, and why
    age_blocked_by: str
    notes: tuple[str, ...]  # on what did no harm


def require_heartbeats(beats: Beats, quality: Quality) -> None:
    if beats.clarity.prominence < MIN_PROMINENCE or screening.is_positive(
        "noise", screening.noise_signs(beats, len(quality.leads))
    ):
        raise UnmeasurableError("no heartbeats stand out from the noise")


def assess_trust(
    recording: Recording, quality: Quality, beats: Beats, stack: BeatStack, beat: AverageBeat, waves: WaveBoundaries
) -> Trust:
    sizes = beat.mv.max(axis=1) - beat.mv.min(axis=1)
    rhythm = _rhythm(beats, stack, beat, waves)
    doubts = _voltage_doubts(recording, beat, float(sizes.max())) | _timing_doubts(rhythm, beats, beat, waves)
    damage = quality.faults | _copied_leads(beat, sizes.tolist()) | _weak_leads(stack, beat, sizes.tolist())
    faults = _unusable_leads(beat.leads, damage)

    wiring = _wiring_fault(beat, waves, rhythm, faults, doubts)
    if wiring:
        faults |= dict.fromkeys(_WIRING[wiring][0], _WIRING[wiring][1])
    blocks = {
        wiring: bool(wiring),
        "wrong_gain": "scale" in doubts or "proportions" in doubts,
        rhythm: rhythm != "sinus",
        "lead_fault": any(lead in faults for lead in INDEPENDENT_LEADS),
        "noise": not doubts.keys() <= {"p_wave"},
    }
    notes = [
        f"{lead} is {fault}, and was derived from the other limb leads"
        for lead, fault in damage.items()
        if lead not in faults and lead not in beat.leads
    ]
    if len(beat.leads) < len(INDEPENDENT_LEADS):
        notes.append(f"boundaries rest on fewer than {len(INDEPENDENT_LEADS)} independent leads")
    if lost_s := np.count_nonzero(quality.spoiled) * quality.block_samples / recording.fs:
        notes.append(f"left out {lost_s:.1f} s of missing, flat or clipped signal")
    return Trust(rhythm, doubts, faults, next((name for name, found in blocks.items() if found), ""), tuple(notes))


def _rhythm(beats: Beats, stack: BeatStack, beat: AverageBeat, waves: WaveBoundaries) -> Rhythm:
    irregularity = screening.irregularity(beats)
    if screening.is_positive("paced", screening.pacing_signs(beat, waves, irregularity)):
        return "paced"
    flutter = screening.atrial_repetition(stack, waves) > FLUTTER_REPETITION
    if not (flutter or screening.is_positive("no_sinus_p", screening.rhythm_signs(beats, stack, waves, irregularity))):
        return "sinus"
    return "fibrillation" if irregularity > FIBRILLATION_IRREGULARITY else "no_p_wave"


def _wiring_fault(
    beat: AverageBeat, waves: WaveBoundaries, rhythm: Rhythm, faults: dict[str, str], doubts: dict[Condition, str]
) -> str:
    if "I" in faults:
        return ""
    swap, inversion = screening.polarity_signs(beat, waves, rhythm == "sinus")
    arms_swapped = screening.is_positive("arms_swapped", swap)
    # With swapped arms, lead I mirrors the chest; with every lead inverted it still agrees with it.
    if screening.is_positive("inverted", inversion) and not (arms_swapped and swap["qrs_like_v6"] <= 0):
        return "inverted"
    if arms_swapped:
        return "arms_swapped"
    if faults or "qrs" in doubts:
        return ""
    independent = lead_mixture(beat.leads)[INDEPENDENT_ROWS] @ beat.mv[:, waves.qrs.start : waves.t.stop]
    signs = screening.chest_signs(independent)
    return "chest_leads" if any(screening.is_positive(screen, signs) for screen in screening.CHEST_SCREENS) else ""


def _voltage_doubts(recording: Recording, beat: AverageBeat, size_mv: float) -> dict[Condition, str]:
    doubts: dict[Condition, str] = {}
    if not recording.calibrated:
        doubts["scale"] = "the file gives no gain, so its voltages are unknown"
    elif not QRS_SIZE_MV[0] <= size_mv <= QRS_SIZE_MV[1]:
        doubts["scale"] = f"a beat of {size_mv:.3g} mV is implausible (check the file's unit and gain)"
    if beat.limb_mismatch > MAX_LIMB_MISMATCH:
        doubts["proportions"] = "the limb leads do not add up, as III = II - I (check each lead's gain and name)"
    return doubts


def _timing_doubts(rhythm: Rhythm, beats: Beats, beat: AverageBeat, waves: WaveBoundaries) -> dict[Condition, str]:
    doubts: dict[Condition, str] = {}
    # A noisy lead is turned down before boundaries are sought, so the typical lead's noise is what counts.
    power = np.einsum("lt,lt->t", beat.mv, beat.mv) / (len(beat.mv) * (middle(beat.noise_mv) ** 2 + 1e-20))
    p_on, p_off, qrs_on, qrs_off, t_off = waves.doubt_ms
    checks: dict[Condition, tuple[slice, float, str]] = {
        "p_wave": (waves.p, max(p_on, p_off), "the P wave's boundaries are"),
        "qrs": (waves.qrs, max(qrs_on, qrs_off), "the QRS boundaries are"),
        "t_wave": (waves.t, t_off, "the T wave's end is"),  # areas hardly depend on where the last, low part ends
        "t_end": (waves.t, t_off, "the T wave's end is"),
    }
    snr = {wave: (power[span].sum() / (span.stop - span.start)) ** 0.5 for wave, (span, _, _) in checks.items()}
    for wave, (_, doubt_ms, what) in checks.items():
        if snr[wave] < MIN_WAVE_SNR[wave] or doubt_ms > MAX_DOUBT_MS[wave]:
            doubts[wave] = f"{what} {'lost in noise' if snr[wave] < MIN_WAVE_SNR[wave] else 'unclear'}"
    unreadable = np.count_nonzero(beats.classes == UNREADABLE) / len(beats.classes)
    if unreadable > MAX_UNREADABLE_SHARE or snr["qrs"] < MIN_BEAT_SNR * beat.beats**0.5:
        doubts["beats"] = "noise makes too many beats unreadable"
    if rhythm != "sinus":
        doubts["sinus"] = _NOT_SINUS[rhythm]
    if rhythm == "paced":
        doubts["qrs"] = _NOT_SINUS[rhythm]
    elif rhythm == "no_p_wave" and 60_000 / beats.typical_rr_ms > FLUTTER_BPM:
        doubts["t_wave"] = doubts["t_end"] = _NOT_SINUS[rhythm]
    return doubts


def _weak_leads(stack: BeatStack, beat: AverageBeat, sizes: list[float]) -> dict[str, str]:
    largest, typical = max(sizes), sorted(sizes)[len(sizes) // 2]
    residuals = np.sqrt(np.einsum("lt,lt->l", beat.residual, beat.residual) / beat.residual.shape[1]).tolist()
    weak = {}
    for row, (lead, size) in enumerate(zip(beat.leads, sizes, strict=True)):
        if size < FLAT_SHARE * largest:
            weak[lead] = "flat"
        elif beat.noise_mv[row] > NOISY_SHARE * typical or (
            size < EMPTY_RESIDUALS * residuals[row] and _lacks_qrs(stack, row)
        ):
            weak[lead] = "noisy"
    return weak


def _copied_leads(beat: AverageBeat, sizes: list[float]) -> dict[str, str]:
    """An export that wrote one channel twice. Which of the two is the true one cannot be told."""
    if len(set(sizes)) == len(sizes):
        return {}
    return {
        beat.leads[row]: f"the same as {beat.leads[other]}"
        for row, other in permutations(range(len(sizes)), 2)
        if beat.leads[row] in CHEST_LEADS and np.array_equal(beat.mv[row], beat.mv[other])
    }


def _lacks_qrs(stack: BeatStack, row: int) -> bool:
    """Whether the lead is hardly steeper at the QRS than elsewhere, as with an electrode that picks up only noise."""
    power, reach = np.square(np.diff(stack.template[row])), round(QRS_REACH_S * stack.fs)
    return bool(power[stack.centre - reach : stack.centre + reach].mean() < QRS_STEEPNESS * power.mean())


def _unusable_leads(in_use: tuple[str, ...], damage: dict[str, str]) -> dict[str, str]:
    """A standard lead is usable if it follows from leads in use that are all undamaged."""
    if not damage and in_use == INDEPENDENT_LEADS:
        return {}
    sources = {
        lead: [source for source, weight in zip(in_use, weights, strict=True) if weight]
        for lead, weights in zip(STANDARD_LEADS, lead_mixture(in_use), strict=True)
    }
    causes = {}
    for lead, parts in sources.items():
        if culprits := [part for part in parts or [lead] if part in damage or not parts]:
            causes[lead] = culprits[0]
    # Leads with the same fault share one reason, which names them all.
    kinds = {culprit: damage.get(culprit, "not recorded") for culprit in causes.values()}
    named = {kind: [lead for lead in kinds if kinds[lead] == kind] for kind in kinds.values()}
    reasons = {kind: f"{', '.join(leads)} {'is' if len(leads) == 1 else 'are'} {kind}" for kind, leads in named.items()}
    return {lead: reasons[kinds[culprit]] for lead, culprit in causes.items()}
