"""Language models: fetching them, placing them on a device and making them fast."""
