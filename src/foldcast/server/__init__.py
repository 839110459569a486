"""Runs the Prefect server, the deployments and the report server."""
