from rnnspec.cli import main

raise SystemExit(main())
