"""What a roll relies on, as tests that the real services and the fake cloud both pass."""
