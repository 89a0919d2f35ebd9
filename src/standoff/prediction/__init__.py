"""Inference with a trained model. It imports NumPy and h5py, and no training library."""

from standoff.errors import StandoffError
from standoff.prediction.campaign_model import CampaignModel, PredictedLoads
from standoff.prediction.serialization import deserialize_campaign_model, deserialize_table_model
from standoff.prediction.table_model import TableModel
from standoff.storage.hdf5 import PathLike, read_tree

__all__ = ["CampaignModel", "PredictedLoads", "TableModel", "load", "load_campaign_model"]


def load(path: PathLike) -> CampaignModel | TableModel:
    """Read a model file: a CampaignModel from a campaign or `train`, or a TableModel from `fit`.

    Raises StandoffError if the file is missing, damaged, of another kind or of a newer format version.
    """
    tree = read_tree(path, "model")
    try:
        if tree["type"] == "table":
            return deserialize_table_model(tree, TableModel)
        return deserialize_campaign_model(tree, CampaignModel)
    except (KeyError, TypeError) as error:
        raise StandoffError(f"{path}: is damaged or incomplete ({error}). Train the model again.") from error


def load_campaign_model(path: PathLike) -> CampaignModel:
    model = load(path)
    if not isinstance(model, CampaignModel):
        raise StandoffError(f"{path}: was fitted to a table. This needs a model trained on a campaign.")
    return model
