"""The rest of the day's traded volume, from the morning's."""
