"""Write the simulated records in sample_records."""

from pathlib import Path

from heartage_signal.simulate import Scenario, simulate

SAMPLES = {
    "rest_5min": Scenario(age=45, sex="male", noise_uv=3),
    "abnormal_5min": Scenario(
        shape="infarct", age=62, sex="female", heart_rate_bpm=78, hf_power_ms2=30, lf_power_ms2=60, qt_sd_ms=3.5,
        hf_qrs_uv=28, ectopy=0.03, noise_uv=3, seed=1,
    ),
    "rest_10s": Scenario(age=34, sex="male", duration_s=10, fs=500, heart_rate_bpm=70, rotation_deg=10, seed=2),
}  # fmt: skip

if __name__ == "__main__":
    for name, scenario in SAMPLES.items():
        print(simulate(scenario).write(Path(__file__).parents[1] / "sample_records" / name))
