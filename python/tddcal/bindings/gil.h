// SPDX-License-Identifier: GPL-3.0-or-later
// Wrappers that release the GIL. Another Python thread may then assign to any object that it can
// reach, so the arguments are copied first, and a mutable `self` is locked.
#pragma once

#include <pybind11/pybind11.h>

#include <array>
#include <mutex>
#include <tuple>

/// Locks one object against other Python threads. Call it with the GIL held.
inline std::unique_lock<std::recursive_mutex> lock_object(const void* object)
{
    static std::array<std::recursive_mutex, 251> mutexes; // a prime spreads aligned addresses
    const pybind11::gil_scoped_release release;
    return std::unique_lock(mutexes[std::hash<const void*>()(object) % mutexes.size()]);
}

/// Calls `function` on copies of its arguments, without the GIL.
template <typename Result, typename... Args>
auto release_gil(Result (*function)(Args...))
{
    return [function](const std::decay_t<Args>&... args) {
        const std::tuple<std::decay_t<Args>...> copies(args...);
        const pybind11::gil_scoped_release release;
        return std::apply(function, copies);
    };
}

template <typename Self, typename... Args, typename Function>
auto lock_and_call(Function function)
{
    return [function](Self& self, const std::decay_t<Args>&... args) {
        const std::tuple<Self&, std::decay_t<Args>...> copies(self, args...);
        const auto lock = lock_object(&self);
        const pybind11::gil_scoped_release release;
        return std::apply(function, copies);
    };
}

/// The same for a method of a class that is not thread-safe: one call runs at a time.
template <typename Result, typename Self, typename... Args>
auto serialize_calls(Result (Self::*method)(Args...))
{
    return lock_and_call<Self, Args...>(method);
}

template <typename Result, typename Self, typename... Args>
auto serialize_calls(Result (Self::*method)(Args...) const)
{
    return lock_and_call<Self, Args...>(method);
}

template <typename Result, typename Self, typename... Args>
auto serialize_calls(Result (*function)(Self&, Args...))
{
    return lock_and_call<Self, Args...>(function);
}
