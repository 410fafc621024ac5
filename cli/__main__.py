from dfree.cli import main

main()
