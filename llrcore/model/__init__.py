"""PixelCNN++, its likelihoods, training and scoring."""
