from rnnspec.views.cli import main

raise SystemExit(main())
