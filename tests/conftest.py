from hypothesis import HealthCheck, settings

_SEEDED = {
    "derandomize": True,
    "database": None,
    "deadline": None,
    "suppress_health_check": list(HealthCheck),
}
settings.register_profile("quick", max_examples=15, **_SEEDED)
settings.register_profile("thorough", max_examples=500, **_SEEDED)
settings.load_profile("quick")
