"""A short, checked tour of the relay on throwaway servers."""
