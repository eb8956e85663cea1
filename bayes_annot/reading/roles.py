"""What a column's name says about its role."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

from bayes_annot.data.scale import Label

# For each role: this package's own name, names that mean little else, and names that count only when those are absent.
_NAMES = {
    "item": (
        "item",
        "task case sample example instance image img document doc stimulus object unit specimen slide lesion hit"
        " fall cas caso elemento imagen задание",
        "patient subject question query prompt sentence text file filename url video audio clip tweet essay pair"
        " scan exam accession utterance qid",
        "id uid uuid key no nr number name index idx row",
    ),
    "annotator": (
        "annotator",
        "worker reader rater judge coder observer labeler labeller grader reviewer assessor evaluator performer"
        " radiologist pathologist turker contributor annotatedby completedby ratedby labeledby labelledby"
        " bewerter annotateur evaluateur lecteur anotador evaluador observador beurteiler befunder исполнитель"
        " judgemodel listener examiner scorer",
        "user username model participant respondent expert doctor clinician llm who marker",
    ),
    "rating": (
        "rating",
        "label score grade annotation judgment judgement verdict vote bewertung urteil puntuacion calificacion оценка",
        "answer response value class category choice decision assessment diagnosis prediction result stars relevance"
        " labelid classid categoryid mark",
    ),
    "truth": (
        "truth gold groundtruth goldstandard goldlabel truelabel trueclass golden gt referencestandard goldanswer",
        "reference true target actual expected",
        "biopsy pathology histology histopathology outcome",
    ),
    "winner": (
        "winner",
        "preferred preference label choice chosen better selected verdict vote",
        "result outcome answer judgment judgement decision",
    ),
    "prompt": ("prompt", "question query instruction qid", "topic"),
    "count": ("count counts freq frequency ncases nitems numberofcases numberofitems", "n"),
    "respondent": ("timestamp email emailaddress responseid prolificid prolificpid",),
    "condition": ("condition modality",),
    "question": ("question aspect criterion criteria",),
    "repeat": (
        "repeat repetition rep replicate replication run rerun attempt try trial round pass occasion session read"
        " reading reread retest sample seed iteration epoch",
    ),
    "tally": ("total weight cases items patients subjects number",),
    "summary": (
        "total totals sum mean average avg median majority majorityvote consensus sd std stdev stddev variance"
        " agreement final adjudicated aggregated nratings nraters nannotators summe gesamt mittelwert moyenne promedio",
    ),
    "fact": ("age sex gender site centre center hospital split fold batch dataset language modality condition",),
    "remark": (
        "comment comments note notes remark remarks reason reasoning rationale explanation description date time"
        " timestamp datetime created createdat updated updatedat duration seconds leadtime feedback submittedat",
    ),
}
_FILLERS = frozenset(
    [
        "grand",
        "overall",
        "of",
        "all",
        "the",
        "is",
        "ground",
        "standard",
        "dev",
        "deviation",
        "opinion",
        "human",
        "expert",
    ]
)
_RANKS = {
    role: {name: rank for rank, names in enumerate(tiers) for name in names.split()} for role, tiers in _NAMES.items()
}


def folded(name: Label) -> str:
    """A name without case, accents, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", str(name)).casefold())


def rank(name: Label, role: str) -> int | None:
    """How surely the name means the role, from 0 for the surest. "Case ID" and "meta.case" count as "case"."""
    forms = _forms(str(name)[-100:])
    if role in ("rating", "remark", "truth", "fact") and forms[0].endswith("id"):
        forms = forms[:1]  # "annotation_id" numbers the ratings, and is not one
    elif role in ("truth", "summary") and (core := _core(name)):
        forms = [*forms, core]
    return next((_RANKS[role][form] for form in forms if form in _RANKS[role]), None)


@lru_cache(maxsize=1024)
def _forms(name: str) -> list[str]:
    forms = []
    for spelling in (
        folded(name),
        folded(name.rpartition(".")[2]),
        folded(re.sub(r"\(\d+ ?(-|–|to) ?\d+\)", "", name)),
    ):
        stem = re.sub(r"(id|ids|name|no|nr|number|index|idx|code|email|initials|path|url|file|s)$", "", spelling)
        forms += [spelling, stem, spelling.removeprefix("id")]
    return forms


def words(name: Label) -> list[str]:
    """The words of "Reading time (s)" or "postId", folded, without numbers and what is in brackets."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|\(.*\)", " ", str(name)[-100:])
    return [folded(word) for word in re.findall(r"[^\W\d_]+", text)]


def _core(name: Label) -> str | None:
    """The word that says what "gold_score", "Mean rating" or "Grand total" is."""
    own = [word for word in words(name) if word not in _FILLERS and word not in _RANKS["rating"]]
    return own[0] if len(own) == 1 and not re.search(r"\d\s*$", str(name)) else None


def hints(name: Label, role: str) -> bool:
    """Whether the last word suggests the role, as in "post_id" and "overall_score". Such a name settles nothing."""
    last = "".join(words(name)[-1:])
    if role == "item" and ends_in_id(name):
        return not has_role(name, "annotator", "rating")
    return last in _RANKS[role] or (role == "rating" and last == "confidence")


def ends_in_id(name: Label) -> bool:
    return words(name)[-1:] in (["id"], ["uid"], ["uuid"])


def has_role(name: Label, *roles: str) -> bool:
    return any(rank(name, role) is not None for role in roles)


def best(names: Iterable[Label], role: str) -> list[Label]:
    """The names that mean the role most surely. More than one is a tie."""
    ranks = {name: found for name in names if (found := rank(name, role)) is not None}
    return [name for name, found in ranks.items() if found == min(ranks.values())]


def n_roles(names: Iterable[Label]) -> int:
    """How many of item, annotator, rating and truth these names cover. A header covers more than a title does."""
    short = {name for name in islice(names, 100) if isinstance(name, str) and len(name) < 40 and not name[:1].isdigit()}
    return sum(any(has_role(name, role) for name in short) for role in ("item", "annotator", "rating", "truth"))


def is_unnamed(name: Label) -> bool:
    """A blank heading, or what pandas and R write in its place."""
    return bool(re.fullmatch(r"(Unnamed: \d+|\.\.\.\d+|__index_level_\d+__)?", str(name)))
