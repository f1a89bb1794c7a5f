"""Encoders turn pixels into memory."""
