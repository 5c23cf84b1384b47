"""Each library behind one pair of calls, set up as its users would for speed.

fastText and Vowpal Wabbit get their input cleaned and written to files beforehand, off the clock.
"""

import re

import fasttext
import lenlp.sparse
import vowpalwabbit
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import nbfast

THREADS = 2


class Estimator:
    """Anything with scikit-learn's interface."""

    def __init__(self, corpus, model):
        self.corpus, self.model = corpus, model

    def fit(self):
        self.model.fit(self.corpus.train, self.corpus.train_labels)
        self.model.predict(self.corpus.test[:1])  # whatever fit left for later

    def predict(self):
        return self.model.predict(self.corpus.test)

    def labels(self, predicted):
        return list(predicted)


def nbfast_model(corpus, n_jobs=THREADS, **options):
    return Estimator(corpus, nbfast.TextClassifier(n_jobs=n_jobs, **options))


def sklearn_model(corpus, weighting="count", **options):
    vectorizer = TfidfVectorizer if weighting == "tfidf" else CountVectorizer
    return Estimator(corpus, make_pipeline(vectorizer(**options), MultinomialNB()))


def word_vectorizer(name):
    """TF-IDF of word 1-2-grams. Chinese has no spaces, so there a character stands for a word."""
    return TfidfVectorizer(
        analyzer="char" if name.startswith("zh_") else "word", ngram_range=(1, 2)
    )


def word_svm(name):
    return make_pipeline(word_vectorizer(name), LinearSVC())


def subword_svm(name):
    """The most accurate linear model that scikit-learn offered, and much the slower."""
    words = word_vectorizer(name).set_params(sublinear_tf=True)
    subwords = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    return make_pipeline(make_union(words, subwords), LinearSVC(C=0.5))


class Lenlp(Estimator):
    def __init__(self, corpus, folder):
        super().__init__(corpus, MultinomialNB())

    def fit(self):
        self.vectorizer = lenlp.sparse.CountVectorizer()
        self.model.fit(self.vectorizer.fit_transform(self.corpus.train), self.corpus.train_labels)

    def predict(self):
        return self.model.predict(self.vectorizer.transform(self.corpus.test))


def _words(text):
    return re.findall(r"\w\w+", text.lower())


class _FileBased:
    def __init__(self, corpus, folder, tokenize=_words):
        self.folder = folder
        self.classes = sorted(set(corpus.train_labels))
        self.train, self.test = (
            [" ".join(tokenize(text)) for text in part] for part in (corpus.train, corpus.test)
        )
        self.numbers = [self.classes.index(label) for label in corpus.train_labels]

    def write(self, name, lines):
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return str(self.folder / name)


class FastText(_FileBased):
    def __init__(self, corpus, folder, tokenize=_words, **options):
        super().__init__(corpus, folder, tokenize)
        self.options = options
        rows = zip(self.numbers, self.train, strict=True)
        self.file = self.write("train.txt", (f"__label__{n} {text}" for n, text in rows))

    def fit(self):
        # With fewer threads, its training often stops with "Encountered NaN".
        self.model = fasttext.train_supervised(self.file, thread=12, verbose=0, **self.options)

    def predict(self):
        return self.model.predict(self.test)[0]

    def labels(self, predicted):
        return [self.classes[int(top.removeprefix("__label__"))] for (top,) in predicted]


class VowpalWabbit(_FileBased):
    def __init__(self, corpus, folder):
        super().__init__(corpus, folder)
        rows = zip(self.numbers, self.train, strict=True)
        self.train_file = self.write("train.vw", (f"{n + 1} | {text}" for n, text in rows))
        self.test_file = self.write("test.vw", (f"| {text}" for text in self.test))
        self.model, self.output = str(folder / "model.vw"), folder / "labels.txt"

    def fit(self):
        self._run("-d", self.train_file, "--oaa", str(len(self.classes)), "-f", self.model)

    def predict(self):
        self._run("-d", self.test_file, "-t", "-i", self.model, "-p", str(self.output))

    def labels(self, _):
        return [self.classes[int(line) - 1] for line in self.output.read_text().split()]

    @staticmethod
    def _run(*arguments):
        vowpalwabbit.Workspace(arg_list=[*arguments, "--quiet"]).finish()
