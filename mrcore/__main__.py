from mrcore.cli import main

main()
