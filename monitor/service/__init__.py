"""Sources, windowing and the loop: source -> windows -> judge, then verdict -> track -> store."""
