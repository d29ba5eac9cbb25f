"""RG-Explainer: connected explanations of a frozen GNN, grown by a learned policy."""
