"""Prefect flows. Each reads top to bottom; the work is in the tasks."""
