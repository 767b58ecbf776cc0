"""Reads tables and files, and makes their columns resident."""
