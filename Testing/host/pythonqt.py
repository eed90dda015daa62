"""The `qt` module as Slicer has it: PythonQt's manners on top of PySide6.

Every Qt object is reached through a proxy that its meta-object drives. Where PythonQt would fail silently, or where
imitating it would take much code, the proxy raises.
"""

import enum
import inspect
import operator
import sys

import numpy as np
import shiboken6
from PySide6 import QtCore, QtGui, QtWidgets

_PROPERTY_CONVERSIONS = {"QString": str, "int": int, "double": float, "bool": bool}
_PROPERTY_ALIASES = {"name": "objectName"}
_METHODS_THAT_HIDE_A_PROPERTY = {"singleShot"}
_QT5_DEFAULT_OVERLOADS = {(QtCore.QProcess, "finished"): "finished(int)"}
_proxy_classes = {}


class EnumValue(int):
    """PythonQt's enum values are integers; PySide6 wants its own type back."""

    def __new__(cls, member):
        value = super().__new__(cls, member.value)
        value._qt = member
        return value

    def _combine(self, other, operation):
        if isinstance(other, EnumValue):
            return from_qt(operation(self._qt, other._qt))
        return operation(int(self), other)

    def __or__(self, other):
        return self._combine(other, operator.or_)

    def __and__(self, other):
        return self._combine(other, operator.and_)

    def __invert__(self):
        return from_qt(~self._qt)


def to_qt(value):
    """The PySide6 object behind a proxy. Tests use it to act as the user, with QtTest."""
    if isinstance(value, Proxy | EnumValue):
        return value._qt
    if isinstance(value, ProxyType):
        return value._qt_class
    if isinstance(value, list | tuple):
        return [to_qt(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def from_qt(value):
    if isinstance(value, list):
        return tuple(map(from_qt, value))
    if isinstance(value, enum.Enum):
        return EnumValue(value)
    if isinstance(value, type):
        return proxy_class(value)
    if isinstance(value, shiboken6.Object):
        return vars(value).get("_proxy") or object.__new__(proxy_class(type(value)))._bind(value)
    if inspect.isroutine(value):
        return lambda *arguments: from_qt(value(*map(to_qt, arguments)))  # PythonQt has no keyword arguments
    return value


def _arguments_taken(slot, sent):
    """PythonQt drops trailing arguments for plain functions and methods only: a partial gets them all."""
    if inspect.isfunction(slot) or inspect.ismethod(slot):
        parameters = inspect.signature(slot).parameters.values()
        if not any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
            return min(sent, sum(parameter.kind is parameter.POSITIONAL_OR_KEYWORD for parameter in parameters))
    return sent


class BoundSignal:
    def __init__(self, sender, method):
        self._sender, self._method = sender, method
        self._signature = method.methodSignature().toStdString()
        self._connections = vars(sender).setdefault("_connections", {}).setdefault(self._signature, [])

    def connect(self, slot):
        def call(*arguments):
            try:
                slot(*map(from_qt, arguments))
            except Exception:
                sys.excepthook(*sys.exc_info())

        relays = (lambda: call(), lambda a: call(a), lambda a, b: call(a, b), lambda a, b, c: call(a, b, c))
        relay = relays[_arguments_taken(slot, self._method.parameterCount())]
        self._connections.append((slot, QtCore.QObject.connect(self._sender, QtCore.SIGNAL(self._signature), relay)))
        return True

    def disconnect(self, slot=None):
        chosen = [entry for entry in self._connections if slot is None or entry[0] == slot]
        for entry in chosen:
            QtCore.QObject.disconnect(entry[1])
            self._connections.remove(entry)
        return bool(chosen)


class ProxyType(type):
    def __getattr__(cls, name):  # static methods and enum values
        if name.startswith("_"):
            raise AttributeError(name)
        return from_qt(getattr(cls._qt_class, name))


class Proxy(metaclass=ProxyType):
    def __init_subclass__(cls):
        overridden = [name for name in vars(cls) if not name.startswith("_") and hasattr(cls._qt_class, name)]
        if overridden:
            raise TypeError(f"Qt would never call {cls.__name__}.{overridden[0]} in the test host")

    def __init__(self, *arguments, **keywords):
        if keywords:
            raise ValueError(f"PythonQt's constructors take no keyword arguments: {', '.join(keywords)}")
        self._bind(self._qt_class(*map(to_qt, arguments)))

    def _bind(self, qt_object):
        vars(self)["_qt"] = qt_object
        if isinstance(qt_object, QtCore.QObject):
            vars(qt_object)["_proxy"] = self
        return self

    def _property(self, name):
        if not isinstance(self._qt, QtCore.QObject):
            return None
        meta = self._qt.metaObject()
        index = meta.indexOfProperty(_PROPERTY_ALIASES.get(name, name))
        return meta.property(index) if index >= 0 else None

    def _signal(self, wanted):
        """The signal with this signature, or the first with this name. Stand-ins rename the ones that carry nodes."""
        wanted = getattr(self._qt, "_signal_aliases", {}).get(wanted, wanted)
        wanted = _QT5_DEFAULT_OVERLOADS.get((type(self._qt), wanted), wanted)
        meta = self._qt.metaObject()
        for method in map(meta.method, range(meta.methodCount())):
            spellings = method.methodSignature().toStdString(), method.name().toStdString()
            if method.methodType() == QtCore.QMetaMethod.MethodType.Signal and wanted in spellings:
                return BoundSignal(self._qt, method)
        raise ValueError(f"{type(self).__name__} has no signal {wanted}")

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in _METHODS_THAT_HIDE_A_PROPERTY and (readable := self._property(name)):
            return from_qt(readable.read(self._qt))
        member = getattr(self._qt if hasattr(self._qt, name) else self._qt_class, name)  # enum values are the class's
        if isinstance(member, QtCore.SignalInstance):
            return self._signal(name)
        if name.startswith("set") and (written := self._property(name[3:4].lower() + name[4:])):
            return lambda first, *others: from_qt(member)(_converted(first, written), *others)
        return from_qt(member)

    def __setattr__(self, name, value):
        written = self._property(name)
        if written:
            if name in _METHODS_THAT_HIDE_A_PROPERTY or not _write(self._qt, written, value):
                raise AttributeError(f"cannot set the property {name!r} of {type(self).__name__} to {value!r}")
        elif type(self) in _proxy_classes.values() or hasattr(self._qt, name):
            raise AttributeError(f"{type(self).__name__} has no property {name!r}")
        else:
            object.__setattr__(self, name, value)


class ObjectProxy(Proxy):
    _qt_class = object

    def connect(self, signature, slot):
        return self._signal(_whole_signature(signature)).connect(slot)

    def disconnect(self, signature, slot=None):
        return self._signal(_whole_signature(signature)).disconnect(slot)

    def className(self):
        return self._qt.metaObject().className()


def _whole_signature(signature):
    if not signature.endswith(")"):
        raise ValueError(f"{signature!r} lacks its parameter list")
    return signature


def _converted(value, meta_property):
    return _PROPERTY_CONVERSIONS.get(meta_property.typeName(), to_qt)(value)


def _write(qt_object, meta_property, value):
    return meta_property.isWritable() and qt_object.setProperty(meta_property.name(), _converted(value, meta_property))


def proxy_class(qt_class):
    if qt_class not in _proxy_classes:
        if qt_class is QtCore.QObject:
            bases = (ObjectProxy,)
        else:
            bases = tuple(proxy_class(base) for base in qt_class.__bases__ if issubclass(base, QtCore.QObject))
        _proxy_classes[qt_class] = ProxyType(qt_class.__name__, bases or (Proxy,), {"_qt_class": qt_class})
    return _proxy_classes[qt_class]


def class_named(name):
    for module in (QtCore, QtGui, QtWidgets):
        if name.startswith("Q") and hasattr(module, name):
            return proxy_class(getattr(module, name))
    raise AttributeError(f"module 'qt' has no attribute {name!r}")
