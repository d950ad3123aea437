from . import estimator as estimator
from . import plots as plots
from . import reference as reference
from . import relation as relation
from .api.clustering import cluster as cluster
from .api.from_examples import Teacher as Teacher
from .api.from_examples import teach as teach
from .api.many_images import fit as fit
from .api.many_images import frames as frames
from .api.models import Model as Model
from .api.models import load as load
from .api.scoring import score as score
from .api.segmenting import read_labels as read_labels
from .api.segmenting import segment as segment
from .batch.folder import segment_folder as segment_folder
from .batch.summary import Batch as Batch
from .errors import Cancelled as Cancelled
from .errors import ClusteringWarning as ClusteringWarning
from .errors import FileError as FileError
from .errors import InputError as InputError
from .errors import OptionError as OptionError
from .errors import SetupError as SetupError
from .measure.region_table import Regions as Regions
from .measure.scores import Score as Score
from .results import Clustering as Clustering
from .results import Segmentation as Segmentation

__version__: str
