"""Result folders: what they hold, and how they appear whole or not at all."""
