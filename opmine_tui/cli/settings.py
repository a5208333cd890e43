"""`settings`."""


def settings() -> None:
    """Print the path of the file of saved defaults and keys, make it if need be, and check it."""
    from opmine_tui import preferences

    if not preferences.path().exists():
        preferences.save()
    print(preferences.path(), flush=True)
    preferences.load().chosen()
