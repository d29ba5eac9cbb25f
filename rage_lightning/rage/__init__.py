"""RAGE: a GNN and its explainer, trained together by bilevel optimization."""
