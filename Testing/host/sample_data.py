"""`SampleData`: registering a source, which is all that the modules do with it."""

from types import SimpleNamespace

import slicer


class SampleDataLogic:
    @staticmethod
    def registerCustomSampleDataSource(*, category, sampleName, uris, thumbnailFileName, customDownloader):
        assert isinstance(uris, str), "Slicer takes the length of None, and wants a list's file names as a list too"
        source = SimpleNamespace(
            sampleName=sampleName, thumbnailFileName=thumbnailFileName, customDownloader=customDownloader
        )
        slicer.modules.sampleDataSources.setdefault(category, []).append(source)
