"""Examples that others have published, matched to their printed digits by every method."""

from decimal import Decimal

import numpy as np
import pytest

import microbp as bp
from tests.conftest import needs_llvmlite
from tests.equations.network import METHODS

every_method = pytest.mark.parametrize("method", METHODS)


def assert_prints_as(numbers, printed):
    """Each number lies within half a unit of the last digit that was printed for it."""
    for number, text in zip(np.ravel(numbers), printed.split(), strict=True):
        half_a_unit = Decimal(5).scaleb(Decimal(text).as_tuple().exponent - 1)
        assert abs(Decimal(number) - Decimal(text)) <= half_a_unit, f"{number} is not {text}"


def by_columns(matrices):
    return np.concatenate([matrix.ravel(order="F") for matrix in matrices])


@every_method
def test_umass_handout(method):
    """A 1-2-1 network with soft targets, from a handout of UMass CS589.

    github.com/Andrei-Treil/CS589-Neural-Net, backprop_example1.txt
    """
    net = bp.Network([[[0.4, 0.1], [0.3, 0.2]], [[0.7, 0.5, 0.6]]])
    X, Y = [[0.13], [0.42]], [[0.9], [0.23]]
    run = bp.backprop(net, X, Y, method=method)
    assert_prints_as(run.a[1], "0.13000  0.42000")
    assert_prints_as(run.z[2], "0.41300 0.32600  0.44200 0.38400")
    assert_prints_as(run.a[2], "0.60181 0.58079  0.60874 0.59484")
    assert_prints_as(run.z[3], "1.34937  1.36127")
    assert_prints_as(run.a[3], "0.79403  0.79597")
    assert_prints_as(run.cost, "0.82098")
    assert_prints_as(run.delta[3], "-0.10597  0.56597")
    assert_prints_as(run.delta[2], "-0.01270 -0.01548  0.06740 0.08184")
    assert_prints_as(run.gradients[1], "0.23000 0.14037 0.13756")
    assert_prints_as(run.gradients[0], "0.02735 0.01333  0.03318 0.01618")

    first, second = (bp.backprop(net, [x], [y], method=method) for x, y in zip(X, Y, strict=True))
    assert_prints_as([first.cost, second.cost], "0.366 1.276")
    assert_prints_as(first.gradients[1], "-0.10597 -0.06378 -0.06155")
    assert_prints_as(first.gradients[0], "-0.01270 -0.00165  -0.01548 -0.00201")
    assert_prints_as(second.gradients[1], "0.56597 0.34452 0.33666")
    assert_prints_as(second.gradients[0], "0.06740 0.02831  0.08184 0.03437")


@every_method
def test_mazur_step_by_step(method):
    """Matt Mazur's 2-2-2 network with squared error, as others quote it, up to his first update.

    github.com/mattm/simple-neural-network, neural-network.py
    """
    thetas = [[[0.35, 0.15, 0.2], [0.35, 0.25, 0.3]], [[0.6, 0.4, 0.45], [0.6, 0.5, 0.55]]]
    net = bp.Network(thetas)
    run = bp.backprop(net, [[0.05, 0.1]], [[0.01, 0.99]], loss="squared", method=method)
    assert_prints_as(run.a[2], "0.593269992 0.596884378")
    assert_prints_as(run.a[3], "0.75136507 0.772928465")
    assert_prints_as(run.cost, "0.298371109")
    assert_prints_as(run.delta[3][0, 0], "0.138498562")
    h1 = run.a[2][0, 0]
    assert_prints_as(run.delta[2][0, 0] / (h1 * (1 - h1)), "0.036350306")  # ∂E/∂h₁
    assert_prints_as(run.gradients[1][0, 1], "0.082167041")  # w₅
    assert_prints_as(run.gradients[0][0, 1], "0.000438568")  # w₁

    stepped = np.array(thetas) - 0.5 * np.array(run.gradients)
    assert_prints_as(stepped[0, :, 1:], "0.149780716 0.19956143 0.24975114 0.29950229")
    assert_prints_as(stepped[1, :, 1:], "0.35891648 0.408666186 0.511301270 0.561370121")


NG_GRADIENT_CHECK = """
    -9.2783e-03 8.8991e-03 -8.3601e-03 7.6281e-03 -6.7480e-03 -1.6768e-02 3.9433e-02
    5.9336e-02 2.4764e-02 -3.2688e-02 -6.0174e-02 -3.1961e-02 2.4923e-02 5.9772e-02
    3.8641e-02 -1.7370e-02 -5.7566e-02 -4.5196e-02 9.1459e-03 5.4610e-02 3.1454e-01
    1.1106e-01 9.7401e-02 1.1868e-01 3.8193e-05 3.3693e-02 2.0399e-01 1.1715e-01 7.5480e-02
    1.2570e-01 -4.0759e-03 1.6968e-02 1.7634e-01 1.1313e-01 8.6163e-02 1.3229e-01
    -4.5296e-03 1.5005e-03
"""


@every_method
def test_ng_gradient_check_network(method):
    """The 3-5-3 network of Andrew Ng's exercise 4, with λ = 3. The digits are a learner's output.

    github.com/Xingchen1224/machine_learning_2015, ex4/checkNNGradients.m
    """

    def sines(rows, columns):
        return np.sin(np.arange(1, rows * columns + 1)).reshape(rows, columns, order="F") / 10

    net = bp.Network([sines(5, 4), sines(3, 6)])
    run = bp.backprop(net, sines(5, 3), [1, 2, 0, 1, 2], ridge=3, method=method)
    assert_prints_as(by_columns(run.gradients), NG_GRADIENT_CHECK)


NG_TEST_CASE = """
    0.76614 0.97990 0.27246 0.36416 0.47507 0.54614 0.88342 0.56876 0.58467 0.59814 1.55931
    1.54462 1.55631 1.71189 1.97834 1.96892 1.95977 2.12233
"""


@every_method
def test_ng_test_case(method):
    """The 2-2-4 test case of the same exercise, as learners copied it.

    github.com/Xingchen1224/machine_learning_2015, ex4/test5.m
    """
    weights = np.arange(1, 19) / 10
    net = bp.Network([weights[:6].reshape(2, 3, order="F"), weights[6:].reshape(4, 3, order="F")])
    run = bp.backprop(net, np.cos([[1, 2], [3, 4], [5, 6]]), [3, 1, 2], ridge=3, method=method)
    assert_prints_as(run.cost, "16.457")
    assert_prints_as(by_columns(run.gradients), NG_TEST_CASE)


@every_method
@pytest.mark.parametrize(
    ("theta", "cost", "gradient"),
    [
        ([0, 0, 0], "0.693", "-0.1000 -12.0092 -11.2628"),
        ([-24, 0.2, 0.2], "0.218", "0.043 2.566 2.647"),
    ],
)
def test_ng_logistic_regression(shared_data, method, theta, cost, gradient):
    """Ng's exercise 2. Logistic regression is a network with no hidden layer.

    github.com/dibgerge/ml-coursera-python-assignments, Exercise2/exercise2.ipynb
    """
    table = np.loadtxt(shared_data / "ex2data1.txt", delimiter=",")
    run = bp.backprop(bp.Network([[theta]]), table[:, :2], table[:, 2], method=method)
    assert_prints_as(run.cost, cost)
    assert_prints_as(run.gradients[0], gradient)


# The course does not print its 30 points. These come from its seed, by emulating R's generator.
ITAM_X = """
    0.03593666385859251 -1.1914033563807607 -0.9389486089348793 1.9015056397765875
    1.8345096725970507 1.8740797499194741 -0.44225829746574163 -0.7086456138640642
    -1.976504860445857 -0.8760285247117281 -0.11740453727543354 1.025719776749611
    -0.013981350697577 0.5709466533735394 -1.367793039418757 -1.094938420690596
    -0.15518121980130672 -0.6347544668242335 1.4909623628482223 0.6879382058978081
    1.6108365431427956 -1.545017377473414 -0.4113135449588299 -0.8172721350565553
    1.247323508374393 -1.207848864607513 -0.10966988932341337 1.6979227578267455
    0.9448607712984085 -1.6840055286884308
"""
ITAM_Y = "101000110010100001010000001010"


@every_method
def test_itam_deviance(method):
    """A 1-2-1 network on the deviance scale, from Felipe González's course at ITAM.

    github.com/felipegonzalez/aprendizaje-maquina-mcd-2017, redes-neuronales-parte-1.html
    """
    X, Y = [float(x) for x in ITAM_X.split()], [int(y) for y in ITAM_Y]

    def deviance(thetas, ridge):
        return bp.backprop(bp.Network(thetas), X, Y, ridge, "deviance", method).cost

    fitted = [[[-4.826652, 4.107146], [-4.845864, -4.561488]], [[1.067216, -5.236453, -5.195981]]]
    assert_prints_as(deviance([np.zeros((2, 2)), np.zeros((1, 3))], ridge=0), "1.386294")
    assert_prints_as(deviance(fitted, ridge=0.001), "0.8322745")
    assert_prints_as(deviance(fitted, ridge=0), "0.74018")


@pytest.fixture(params=["value", "tensor", "python", pytest.param("native", marks=needs_llvmlite)])
def differentiate(request):
    """Return a function's value and gradient at a point, by one of the engine's routes."""

    def by_value(f, point):
        leaves = [bp.Value(x) for x in point]
        result = f(*leaves)
        result.backward()
        return result.data, [leaf.grad for leaf in leaves]

    def by_tensor(f, point):
        leaves = [bp.Tensor([x]) for x in point]
        result = f(*leaves).sum()
        result.backward()
        return result.data, [leaf.grad for leaf in leaves]

    def compiled(f, point):
        return bp.compile(bp.value_and_grad(lambda xs: f(*xs)), backend=request.param)(point)

    return {"value": by_value, "tensor": by_tensor}.get(request.param, compiled)


def test_cs231n_sigmoid_neuron(differentiate):
    """github.com/cs231n/cs231n.github.io, optimization-2.md"""

    def neuron(w0, x0, w1, x1, w2):
        return 1 / (1 + bp.exp(-(w0 * x0 + w1 * x1 + w2)))

    value, gradient = differentiate(neuron, [2, -1, -3, -2, -3])
    assert_prints_as(value, "0.73")
    assert_prints_as(gradient, "-0.20 0.39 -0.39 -0.59 0.20")


def test_baydin_running_example(differentiate):
    """The running example of Baydin et al. (2018), as others quote it."""
    value, gradient = differentiate(lambda x1, x2: bp.log(x1) + x1 * x2 - bp.sin(x2), [2, 5])
    assert_prints_as(value, "11.652")
    assert_prints_as(gradient, "5.5 1.716")
