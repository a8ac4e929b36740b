import pytest

from mailweir import ConfigError, Scanner, load_config


@pytest.fixture
def load(tmp_path):
    def load(data):
        (tmp_path / "site.toml").write_bytes(data)
        return load_config(tmp_path / "site.toml")

    return load


@pytest.mark.parametrize("data", [
    b"[thresholds]\ntag = 6\n[points]\nGTUBE = 1\n",
    b"\xef\xbb\xbf[thresholds]\r\n\r\ntag = 6.0\r\n[points]\r\nGTUBE = 1",
    b"[Thresholds]\nTAG = 6\n[POINTS]\ngtube = 1\n",
    b"thresholds.tag = 6\rpoints.GTUBE = 1\r",
])  # fmt: skip
def test_settings_however_they_were_typed(load, data):
    config = load(data)
    assert (config.thresholds.tag, config.points) == (6, {"GTUBE": 1})


@pytest.mark.parametrize(("data", "advice"), [
    (b"[thresholds]\ntagg = 6", "Did you mean 'thresholds.tag'"),
    (b"tag = 6", "Did you mean 'thresholds.tag'"),
    (b"[points]\nGTUB = 1", "Did you mean 'GTUBE'"),
    (b"[checks]\nclasifier = false", "Did you mean 'classifier'"),
    (b"[points]\nGTUBE = 1\ngtube = 2", "twice"),
    (b"[points]\nGTUBE = nan", "points.GTUBE"),
    (b"[thresholds]\ntag = 'five'", "thresholds.tag"),
    (b"[thresholds]\ntag = 20", "no lower than tag"),
    (b"[classifier]\nmethod = 'bayes'", "combined, fisher"),
    (b"[thresholds]\ntag = 5,5", "line 2"),
    ("tag = 6".encode("utf-16"), "UTF-8"),
])  # fmt: skip
def test_a_mistake_names_the_file_and_the_fix(load, data, advice):
    with pytest.raises(ConfigError, match=r"site\.toml") as error:
        load(data)
    assert advice in str(error.value)


def test_the_environment_names_the_file(tmp_path, monkeypatch):
    (tmp_path / "site.toml").write_text("state = 'kept'")
    monkeypatch.setenv("MAILWEIR_CONFIG", str(tmp_path / "site.toml"))
    assert Scanner().config.state_folder == tmp_path / "kept"


def test_a_missing_file_is_an_error(tmp_path):
    with pytest.raises(ConfigError, match="No such file"):
        load_config(tmp_path / "none.toml")
