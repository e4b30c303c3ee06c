"""What long jobs share: settings, run folders, checkpoints, workers, cached steps and studies."""
