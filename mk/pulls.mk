TEST_TOOLS += gitea
