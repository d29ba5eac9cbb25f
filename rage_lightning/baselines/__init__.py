"""The methods that the two papers compare with. Each is trained with `fit`, like ours."""

from rage_lightning.baselines.classifiers.drop_gnn import DropGNN
from rage_lightning.baselines.classifiers.expert_pool import ExpertPool
from rage_lightning.baselines.classifiers.gib import GIB, GIBEdge
from rage_lightning.baselines.classifiers.gmt import GMT
from rage_lightning.baselines.classifiers.gsat import GSAT
from rage_lightning.baselines.classifiers.lds_gnn import LDSGNN
from rage_lightning.baselines.classifiers.plain import GAT, GCN, GIN
from rage_lightning.baselines.classifiers.prot_gnn import ProtGNN
from rage_lightning.baselines.classifiers.sort_pool import SortPool
from rage_lightning.baselines.classifiers.vib_gsl import VIBGSL
from rage_lightning.baselines.explainers.cf2 import CF2
from rage_lightning.baselines.explainers.gnn_explainer import GNNExplainer
from rage_lightning.baselines.explainers.pg_explainer import PGExplainer
from rage_lightning.baselines.explainers.random import RandomExplainer
from rage_lightning.baselines.explainers.rc_explainer import RCExplainer
from rage_lightning.baselines.explainers.subgraph_x import SubgraphX
from rage_lightning.baselines.explainers.tage import TAGE

__all__ = [
    "CF2", "GAT", "GCN", "GIB", "GIN", "GMT", "GSAT", "LDSGNN", "TAGE", "VIBGSL", "DropGNN",
    "ExpertPool", "GIBEdge", "GNNExplainer", "PGExplainer", "ProtGNN", "RCExplainer",
    "RandomExplainer", "SortPool", "SubgraphX",
]  # fmt: skip
