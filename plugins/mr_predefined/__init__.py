"""The predefined mappers, reducers and aggregators of MRToolkit."""

from mr_commands import CommandMap, CommandReduce
from mr_predefined.aggregating import (
    AggregateReduce,
    MaxUniqueSumReduce,
    SumReduce,
    UniqueCountReduce,
    UniqueIndexedCountReduce,
    UniqueIndexedSumReduce,
    UniqueSumReduce,
)
from mr_predefined.aggregators import (
    Count,
    Distinct,
    First,
    Last,
    Max,
    Mean,
    Min,
    Quantile,
    Sample,
    Share,
    Sum,
    Top,
)
from mr_predefined.copying import CopyReduce, UniqueFirstReduce, UniqueReduce
from mr_predefined.joins import JoinReduce, LookupMap
from mr_predefined.mappers import CopyMap, FilterMap, PickMap, SelectMap
from mr_predefined.ranking import MaxReduce, MinReduce
from mr_predefined.sampling import SampleReduce
from mr_predefined.sessions import SessionReduce

__all__ = [
    "AggregateReduce",
    "CommandMap",
    "CommandReduce",
    "CopyMap",
    "CopyReduce",
    "Count",
    "Distinct",
    "FilterMap",
    "First",
    "JoinReduce",
    "Last",
    "LookupMap",
    "Max",
    "MaxReduce",
    "MaxUniqueSumReduce",
    "Mean",
    "Min",
    "MinReduce",
    "PickMap",
    "Quantile",
    "Sample",
    "SampleReduce",
    "SelectMap",
    "SessionReduce",
    "Share",
    "Sum",
    "SumReduce",
    "Top",
    "UniqueCountReduce",
    "UniqueFirstReduce",
    "UniqueIndexedCountReduce",
    "UniqueIndexedSumReduce",
    "UniqueReduce",
    "UniqueSumReduce",
]
