from . import plot as plot
from .decoding.decoder import CTCDecoder as CTCDecoder
from .distributions.categorical import Categorical as Categorical
from .distributions.dirichlet import Beta as Beta
from .distributions.dirichlet import Dirichlet as Dirichlet
from .distributions.dirichlet_multinomial import DirichletMultinomial as DirichletMultinomial
from .distributions.multinomial import Bernoulli as Bernoulli
from .distributions.multinomial import Binomial as Binomial
from .distributions.multinomial import Multinomial as Multinomial
from .errors import InputError as InputError
from .formats.trees import Tree as Tree
from .formats.trees import read_trees as read_trees
from .lm.counts import Counts as Counts
from .lm.mixing import mix as mix
from .lm.model import LanguageModel as LanguageModel
from .lm.train import train as train
from .loading import load as load
from .parsing.parser import Parser as Parser
from .processes.dirichlet_process import DirichletProcess as DirichletProcess
from .processes.markov_chain import MarkovChain as MarkovChain
from .processes.restaurant import ChineseRestaurant as ChineseRestaurant
from .segmentation.segmenter import Segmenter as Segmenter
from .tagging.tagger import Tagger as Tagger

__version__: str
