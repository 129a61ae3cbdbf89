from gcnlab.cli import main

main()
