"""Names the cause of a failure, from behaviour alone."""
