"""The study's config, paths and stages."""
