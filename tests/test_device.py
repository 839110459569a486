import threading

import pytest
from filelock import Timeout

from foldcast.device import gpu_turn
from foldcast.job import Params
from foldcast.jobfile import load_job
from foldcast.models.base import Setup, resolve
from foldcast.store import Store


def test_cuda_without_a_gpu_is_refused_before_the_data_is_read(cli, write_job, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    job = write_job(tmp_path, recipe="crypto", data="absent.csv", device="cuda")

    result = cli("retrain", job)

    assert result.exit_code == 1
    assert f"{job}: device is cuda, but on this machine no NVIDIA GPU" in result.stderr
    assert "set device to cpu" in result.stderr
    assert Store(load_job(job).name).version_names() == []


def test_fits_take_turns_on_a_gpu_and_lightgbm_does_not_wait(tmp_path):
    outcomes = []

    def others():
        with gpu_turn("cuda", "lightgbm", tmp_path), gpu_turn("cpu", "xgboost", tmp_path):
            outcomes.append("ran")
        with pytest.raises(Timeout):
            gpu_turn("cuda", "xgboost", tmp_path).acquire(timeout=0)
        outcomes.append("waited")

    with gpu_turn("cuda", "catboost", tmp_path):
        thread = threading.Thread(target=others)
        thread.start()
        thread.join()

    assert outcomes == ["ran", "waited"]


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("row_share", [1.0, 0.8])
def test_catboost_accepts_the_parameters_for_a_gpu(classes, row_share):
    """CatBoost's own check of its parameters needs no GPU."""
    from catboost import CatBoostError
    from catboost.core import _check_train_params

    from foldcast.models.catboost import native_params

    shared = resolve(Params(row_share=row_share, column_share=0.4))
    params = native_params(Setup(classes, shared, device="cuda"), threads=1)

    assert params["task_type"] == "GPU"
    _check_train_params(params)
    with pytest.raises(CatBoostError, match="rsm on GPU"):
        _check_train_params(params | {"rsm": 0.4})
