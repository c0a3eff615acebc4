import pytest

from leanfit_api.wording import in_keys


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Use a smaller --max-size.", 'Use a smaller "max_size".'),
        ("Pass --time none, or raise --time-limit.", 'Pass "time" none, or raise "time_limit".'),
        ('"a --drop b" is odd: pass --missing "c --seed".', '"a --drop b" is odd: pass "missing" "c --seed".'),
        ("Run again with --drop 'a --seed'", "Run again with \"drop\" 'a --seed'"),
        ("Run again with --drop --seed", 'Run again with "drop" --seed'),
        ("Lower their --concurrency.", "Lower their --concurrency."),
    ],
)
def test_the_specs_flags_become_keys_and_a_users_text_stays(message, expected):
    assert in_keys(message) == expected
