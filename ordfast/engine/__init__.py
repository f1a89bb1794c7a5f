"""Pixels as predictions: an encoder and a head, behind one scheduler."""
