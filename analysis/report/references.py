"""The works that a report's text may cite. A report lists those whose citation occurs in its text."""

import re
from dataclasses import dataclass
from typing import Literal

from wuglab.common.text_formatting import format_list

_CONTAINER_FIELDS = {"article": "journal", "inproceedings": "booktitle", "book": "publisher", "misc": "howpublished"}


@dataclass(frozen=True)
class Reference:
    """One entry of the reference list."""

    authors: str
    """Each author as `Surname, Initials`, separated by semicolons."""
    year: int
    title: str
    container: str
    """The journal, proceedings, publisher or archive."""
    volume: str = ""
    pages: str = ""
    entry_type: Literal["article", "inproceedings", "book", "misc"] = "article"

    @property
    def surnames(self) -> list[str]:
        return [author.partition(",")[0] for author in self.authors.split("; ")]

    def is_cited_in(self, text: str) -> bool:
        """Return whether `text` has a narrative or parenthetical citation of this work."""
        forms = {format_list(self.surnames), format_list(self.surnames, "&")}
        if len(self.surnames) > 2:
            forms.add(f"{self.surnames[0]} et al.")
        return bool(re.search(rf"({'|'.join(map(re.escape, forms))})('s)?(,| \() ?{self.year}", text))

    def format_apa(self) -> str:
        """Return the entry in APA style, as plain text."""
        *leading_authors, last_author = self.authors.split("; ")
        authors = f"{', '.join(leading_authors)}, & {last_author}" if leading_authors else last_author
        source = ", ".join(filter(None, (self.container, self.volume, self.pages)))
        return f"{authors} ({self.year}). {self.title}. {source}."

    def format_bibtex(self) -> str:
        """Return the BibTeX entry, whose key is the first author's surname and the year."""
        fields = {
            "author": self.authors.replace("; ", " and "),
            "year": str(self.year),
            "title": f"{{{self.title}}}",
            _CONTAINER_FIELDS[self.entry_type]: self.container,
            "volume": self.volume,
            "pages": self.pages.replace("–", "--"),
        }
        key = re.sub(r"[^a-z]", "", self.surnames[0].lower()) + str(self.year)
        lines = [f"  {name} = {{{value}}},\n".replace("&", r"\&") for name, value in fields.items() if value]
        return f"@{self.entry_type}{{{key},\n{''.join(lines)}}}\n"


# fmt: off
REFERENCES = (
    Reference("Andersen, P. K.; Hansen, M. G.; Klein, J. P.", 2004,
              "Regression analysis of restricted mean survival time based on pseudo-observations",
              "Lifetime Data Analysis", "10", "335–350"),
    Reference("Bonett, D. G.; Wright, T. A.", 2000,
              "Sample size requirements for estimating Pearson, Kendall and Spearman correlations",
              "Psychometrika", "65", "23–28"),
    Reference("Box, G. E. P.", 1954,
              "Some theorems on quadratic forms applied in the study of analysis of variance problems, I. Effect of "
              "inequality of variance in the one-way classification",
              "The Annals of Mathematical Statistics", "25", "290–302"),
    Reference("Clark, H. H.", 1973,
              "The language-as-fixed-effect fallacy: A critique of language statistics in psychological research",
              "Journal of Verbal Learning and Verbal Behavior", "12", "335–359"),
    Reference("Geirhos, R.; Meding, K.; Wichmann, F. A.", 2020,
              "Beyond accuracy: Quantifying trial-by-trial behaviour of CNNs and humans by measuring error consistency",
              "Advances in Neural Information Processing Systems", "33", entry_type="inproceedings"),
    Reference("Ghanimifard, M.; Dobnik, S.", 2017,
              "Learning to compose spatial relations with grounded neural language models",
              "Proceedings of the 12th International Conference on Computational Semantics",
              entry_type="inproceedings"),
    Reference("Hautus, M. J.", 1995,
              "Corrections for extreme proportions and their biasing effects on estimated values of d′",
              "Behavior Research Methods, Instruments, & Computers", "27", "46–51"),
    Reference("Hill, F.; Hermann, K. M.; Blunsom, P.; Clark, S.", 2017,
              "Understanding grounded language learning agents", "arXiv:1710.09867", entry_type="misc"),
    Reference("Hochreiter, S.; Schmidhuber, J.", 1997, "Long short-term memory",
              "Neural Computation", "9", "1735–1780"),
    Reference("Holm, S.", 1979, "A simple sequentially rejective multiple test procedure",
              "Scandinavian Journal of Statistics", "6", "65–70"),
    Reference("Jordan, K.; Jin, Y.; Boza, V.; You, J.; Cesista, F.; Newhouse, L.; Bernstein, J.", 2024,
              "Muon: An optimizer for hidden layers in neural networks", "https://kellerjordan.github.io/posts/muon/",
              entry_type="misc"),
    Reference("Kaplan, E. L.; Meier, P.", 1958, "Nonparametric estimation from incomplete observations",
              "Journal of the American Statistical Association", "53", "457–481"),
    Reference("Kingma, D. P.; Ba, J.", 2015, "Adam: A method for stochastic optimization",
              "International Conference on Learning Representations", entry_type="inproceedings"),
    Reference("Korn, E. L.; Graubard, B. I.", 1998,
              "Confidence intervals for proportions with small expected number of positive counts estimated from "
              "survey data", "Survey Methodology", "24", "193–201"),
    Reference("Logan, G. D.; Sadler, D. D.", 1996, "A computational analysis of the apprehension of spatial relations",
              "Language and Space", pages="493–529", entry_type="inproceedings"),
    Reference("McCullagh, P.; Nelder, J. A.", 1989, "Generalized linear models (2nd ed.)", "Chapman and Hall",
              entry_type="book"),
    Reference("Mnih, V.; Badia, A. P.; Mirza, M.; Graves, A.; Lillicrap, T.; Harley, T.; Silver, D.; Kavukcuoglu, K.",
              2016, "Asynchronous methods for deep reinforcement learning",
              "Proceedings of the 33rd International Conference on Machine Learning", pages="1928–1937",
              entry_type="inproceedings"),
    Reference("Schuirmann, D. J.", 1987,
              "A comparison of the two one-sided tests procedure and the power approach for assessing the equivalence "
              "of average bioavailability", "Journal of Pharmacokinetics and Biopharmaceutics", "15", "657–680"),
    Reference("Schulman, J.; Moritz, P.; Levine, S.; Jordan, M.; Abbeel, P.", 2016,
              "High-dimensional continuous control using generalized advantage estimation",
              "International Conference on Learning Representations", entry_type="inproceedings"),
    Reference("Tieleman, T.; Hinton, G.", 2012,
              "Lecture 6.5, RMSProp: Divide the gradient by a running average of its recent magnitude",
              "Coursera: Neural Networks for Machine Learning", entry_type="misc"),
    Reference("Welch, B. L.", 1947,
              "The generalization of “Student's” problem when several different population variances are involved",
              "Biometrika", "34", "28–35"),
    Reference("Wichmann, F. A.; Hill, N. J.", 2001,
              "The psychometric function: I. Fitting, sampling, and goodness of fit",
              "Perception & Psychophysics", "63", "1293–1313"),
)
# fmt: on


def find_cited_references(text: str) -> list[Reference]:
    """Return the entries of `REFERENCES` that `text` cites, in alphabetical order."""
    cited = [reference for reference in REFERENCES if reference.is_cited_in(text)]
    return sorted(cited, key=lambda reference: (reference.authors.casefold(), reference.year))
