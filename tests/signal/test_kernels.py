"""Each compiled loop against a plainly written version."""

import subprocess
import sys

import numpy as np
import pytest
from astropy.timeseries import LombScargle
from scipy import interpolate, ndimage, signal

from heartage_signal import Recording, analyse
from heartage_signal.beats.detection import _ranked
from heartage_signal.coarse import decimate
from heartage_signal.delineation.network import DILATIONS, quartiles, shipped_network
from heartage_signal.high_frequency import BAND_HZ, band_pass
from heartage_signal.interpolation import cut_windows, gaussian_taps, resample, smooth, sum_windows
from heartage_signal.mains import remove_mains
from heartage_signal.quality import assess_quality, block_extremes
from heartage_signal.spectrum import lomb_spectrum
from heartage_signal.stacking import _remove_wander
from heartage_signal.uncertainty import _direction_error


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def waves(positions):
    return np.array([np.sin(0.3 * positions), np.cos(0.7 * positions)], np.float32)


@pytest.mark.parametrize(("dtype", "missing", "lowest"), [(np.int16, -32768, -32768), (np.float32, np.nan, -np.inf)])
@pytest.mark.parametrize("leads", [1, 5, 12])
def test_block_extremes(rng, dtype, missing, lowest, leads):
    counts = rng.integers(-999, 999, (203, leads)).astype(dtype)
    counts[rng.integers(203, size=5), 0] = missing
    blocks = np.split(np.where(np.isnan(counts), lowest, counts), range(20, 203, 20))
    lows, highs = block_extremes(counts, 20)
    assert np.array_equal(lows.T, [block.min(axis=0) for block in blocks])
    assert np.array_equal(highs.T, [block.max(axis=0) for block in blocks])


def test_decimation_bridges_gaps_and_nulls_mains(rng):
    ms = np.arange(5003)
    mv = 0.001 * ms + np.sin(2 * np.pi * 0.05 * ms) + np.sin(2 * np.pi * 0.06 * ms)
    mv[2500] = np.nan
    recording = Recording.from_array(mv, fs=1000, leads=["II"])
    coarse = decimate(recording, assess_quality(recording))
    away = np.r_[2:230, 270:498]
    assert coarse.mv[0, away] == pytest.approx(0.001 * coarse.raw_position(away), abs=1e-4)
    assert np.isfinite(coarse.mv).all()


def test_cut_windows(rng):
    starts = rng.uniform(5, 150, 9)
    expected = [waves(start + np.arange(30)) for start in starts]
    assert cut_windows(waves(np.arange(200)), starts, 30) == pytest.approx(np.array(expected), abs=1e-4)
    assert cut_windows(waves(np.arange(200)), np.array([-50.5, 300.2]), 3)[:, :, 1] == pytest.approx(
        waves(np.array([0, 199])).T, abs=1e-5
    )


def test_sum_windows_keeps_nan_to_its_own_lead(rng):
    starts, weights = np.sort(rng.uniform(10, 150, 60)), rng.uniform(0, 1 / 30, 60)
    counts = np.column_stack([*waves(np.arange(200)), np.full(200, np.nan, np.float32)])
    sums = sum_windows(counts, starts, weights, 30)
    for half in range(2):
        expected = sum(
            weight * waves(start + np.arange(30))
            for start, weight in zip(starts[half::2], weights[half::2], strict=True)
        )
        assert pytest.approx(expected, abs=3e-3) == sums[half, :, :2].T


@pytest.mark.parametrize("step", [0.1, 0.36, 2.048])
def test_resample(step):
    assert resample(waves(np.arange(200)), step, 20.0, 70) == pytest.approx(waves(20 + step * np.arange(70)), abs=5e-3)


def test_smooth(rng):
    rows = rng.normal(size=(3, 50)).astype(np.float32)
    rows[0, 20] = np.nan
    expected = ndimage.gaussian_filter1d(rows, 2, mode="nearest", truncate=3)
    assert smooth(rows, gaussian_taps(2)) == pytest.approx(expected, abs=1e-5, nan_ok=True)


def test_band_pass_equals_butterworth_both_ways(rng):
    row = rng.normal(size=(1, 400)).astype(np.float32)
    expected = signal.sosfiltfilt(signal.butter(4, BAND_HZ, "band", fs=1000, output="sos"), row)
    assert smooth(row, band_pass(*BAND_HZ))[:, 100:300] == pytest.approx(expected[:, 100:300], abs=0.01)


@pytest.mark.parametrize("hz", [49.95, 60.05])
def test_mains_leaves_the_beat(short, hz):
    beat = analyse(short.recording).average_beat
    phase = 2 * np.pi * hz * np.arange(beat.mv.shape[1]) / 1000
    hum = (0.1 * np.sin(phase + 1) + 0.01 * np.sin(3 * phase)).astype(np.float32)
    assert remove_mains(beat.mv + hum, beat.centre, 1000.0) == pytest.approx(beat.mv, abs=0.004)


def test_ranked(rng):
    for length in (1, 2, 9, 20):
        values = rng.integers(5, size=length).astype(float)
        assert _ranked(values, 0.4) == np.sort(values)[int(0.4 * (length - 1) + 0.5)]


def test_wander_is_a_hermite_spline(rng):
    positions, windows = np.cumsum(rng.uniform(80, 120, 7)), rng.normal(size=(7, 1, 100)).astype(np.float32)
    levels, chosen = windows[:, 0, 30], np.arange(1, 6)
    spline = interpolate.CubicHermiteSpline(positions, levels, np.gradient(levels, positions))
    mv = np.empty((5, 1, 100), np.float32)
    _remove_wander(windows, chosen, positions, 30, 400.0, mv)
    assert mv[:, 0] == pytest.approx(
        windows[chosen, 0] - spline(positions[chosen, None] + np.arange(-30, 70)), abs=1e-4
    )


def test_direction_error(rng):
    mv = (rng.normal(size=(50, 2, 9)) + np.array([[3], [4]])).astype(np.float32)
    areas = mv[:, :, 2:7].sum(axis=2)
    mean = areas.mean(axis=0)
    expected = np.std(areas @ [mean[1], -mean[0]], ddof=1) / 50**0.5 / (mean @ mean)
    found = _direction_error(mv, np.full(50, 1 / 50), np.eye(2, dtype=np.float32), 2, 6, False, np.zeros((51, 2)))
    assert found == pytest.approx(expected, rel=1e-4)


def test_network(rng):
    network, traces = shipped_network(), rng.uniform(0, 1, (10, 320)).astype(np.float32)

    def layer(weights, inputs):
        return weights[:, :-1] @ inputs + weights[:, -1:]

    state = np.maximum(layer(network.stem, traces), 0)
    for weights, gap in zip(network.blocks, DILATIONS, strict=True):
        padded = np.pad(state, ((0, 0), (gap, gap)))
        taps = np.stack([padded[:, : -2 * gap], state, padded[:, 2 * gap :]], axis=1).reshape(-1, 320)
        state = state + np.maximum(layer(weights, taps), 0)
    assert network.scores(traces) == pytest.approx(layer(network.head, state), rel=1e-3, abs=1e-2)


def test_quartiles():
    logits = -0.5 * ((np.arange(100, dtype=np.float32) - 40.3) / 5) ** 2
    assert quartiles(logits[None])[0] == pytest.approx(40.3 + 5 * np.array([-0.6745, 0, 0.6745]), abs=0.03)


def test_spectrum_equals_the_exact_periodogram(rng):
    rr_ms = rng.normal(900, 40, 200)
    seconds = rr_ms.cumsum() / 1000
    hz, density = lomb_spectrum(seconds, rr_ms)
    exact = LombScargle(seconds, rr_ms, fit_mean=False, normalization="psd").power(hz, method="slow")
    assert density == pytest.approx(exact * 2 * rr_ms.mean() / 1000, abs=1e-3 * density.mean())


def test_warming_up_reaches_every_kernel_and_no_heavy_library():
    code = """
import sys
from numba.core.dispatcher import Dispatcher
from heartage_signal import extract_features
from heartage_signal.warm_up import warm_up

def compiled():
    modules = [module for name, module in sys.modules.items() if name.startswith("heartage_signal")]
    values = [value for module in modules for value in vars(module).values()]
    return sum(len(value.signatures) for value in values if isinstance(value, Dispatcher))

warm_up()
assert not {"scipy.signal", "neurokit2", "astropy", "matplotlib", "sklearn", "pandas"} & set(sys.modules)
before = compiled()
from heartage_signal.simulate import Scenario, simulate
for fs in (100, 1000):
    extract_features(simulate(Scenario(duration_s=70, fs=fs, ectopy=0.1)).recording, per_lead=True)
assert compiled() == before
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_kernels_work_where_no_cache_can_be_written():
    from heartage_signal.compiled import kernel

    names = {}
    exec("def double(x): return 2 * x", names)  # it has no file, so numba finds no place for its cache
    assert kernel(names["double"])(21) == 42
