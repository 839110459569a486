from foldcast.cli import main

main()
