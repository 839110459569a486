import click

from benchmarks import kills, latency, peers, replay, scheduled


@click.group(
    commands=[
        peers.peers,
        peers.ratios,
        scheduled.next_run,
        scheduled.history,
        latency.live,
        latency.startup,
        kills.kills,
        replay.replay,
    ]
)
def main() -> None:
    """Measure foldcast. Run these from the repository's root, on a machine that is doing nothing else."""


if __name__ == "__main__":
    main()
