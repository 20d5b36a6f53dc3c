"""Which Hypothesis profile the tests run under."""

from hypothesis import settings


def is_thorough():
    return settings.get_current_profile_name() == "thorough"
