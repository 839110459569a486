"""Prefect tasks: thin wrappers that own retries, logs and artifacts, and pass references, never frames."""
