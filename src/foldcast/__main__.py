from foldcast.cli import run

run()
