# The web page's style and script are assembled into the library, where the compiler's own
# dependency files do not see them.
$(BUILD)/obj/rts/report/html/Html.o: $(wildcard rts/report/html/page/*)
