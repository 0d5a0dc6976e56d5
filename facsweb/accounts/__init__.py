"""Users, signing in and personal API tokens."""
