"""The online method: each frame is answered from itself and earlier ones."""
