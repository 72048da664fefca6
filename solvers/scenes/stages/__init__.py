"""The stages from which the scene methods are built, in the order in which an image passes through them.

    sizing                      resample an image to the working size
    sift, dense_sift            local descriptors, at keypoints or on a grid
    filters                     drop ill-conditioned keypoints; drop stop words
    affinity                    affinity propagation, for ALLE's neighbourhoods and ALBG's first words
    embedding (alle, lle)       reduce the descriptors' dimension
    lbg, mixture                the vocabulary: k-means words, or a Gaussian mixture
    plsa                        topics from word counts
    classifier (validation)     a kernel machine with calibrated probabilities

`fitted` saves what a stage has learned, and `checks` validates settings.
"""
