"""Radiomics features of a nodule. The only importer of PyRadiomics and of the prebuilt engine that stands in for it."""
