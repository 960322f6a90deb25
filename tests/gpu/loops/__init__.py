"""Small real jobs that know nothing of gpushim, and keep their own log of their steps."""
