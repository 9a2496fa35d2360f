// SPDX-License-Identifier: GPL-3.0-or-later
#include <cppunit/extensions/TestFactoryRegistry.h>
#include <cppunit/ui/text/TestRunner.h>

// Runs every registered suite, or the one named by the first argument.
int main(int argc, char** argv)
{
    CppUnit::TextUi::TestRunner runner;
    runner.addTest(CppUnit::TestFactoryRegistry::getRegistry().makeTest());
    return runner.run(argc > 1 ? argv[1] : "") ? 0 : 1;
}
