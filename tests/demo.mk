# Shows both halves: the patched runtime on an example, and rtscope on a stock GHC program.

DEMO_PROGRAM := $(BUILD)/demo/LazyMVar

$(DEMO_PROGRAM): tests/cases/LazyMVar.hs tests/cases/Rounds.hs
	$(call require,ghc:ghc)
	@mkdir -p $(@D)
	$(call brief,GHC,$<)ghc -v0 -O -g1 -itests/cases -outputdir $(@D)/objects $< -o $@

.PHONY: demo
demo: all $(DEMO_PROGRAM)
	@printf '\n== Our runtime, with its patches\n'
	$(BUILD)/bin/stgrun docs/examples/lazy-thunk.stg +RTS --leak-report
	@printf '\n== A program built by a stock GHC\n'
	$(BUILD)/bin/rtscope run --html=$(BUILD)/demo/report.html $(DEMO_PROGRAM)
	@printf '\nThe same report, with charts: %s\n' $(BUILD)/demo/report.html
