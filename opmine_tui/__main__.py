from opmine_tui.cli import main

main()
