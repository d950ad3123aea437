name: fcmseg
display_name: fcmseg
categories: [Segmentation]
contributions:
  commands:
    - {id: fcmseg.segment, title: Segment, python_name: "fcmseg.napari.segment_widget:SegmentWidget"}
    - {id: fcmseg.teach, title: Teach, python_name: "fcmseg.napari.teach_widget:TeachWidget"}
    - {id: fcmseg.burner, title: Burner, python_name: "fcmseg.napari.sample_menu:burner"}
    - {id: fcmseg.candle, title: Candle, python_name: "fcmseg.napari.sample_menu:candle"}
    - {id: fcmseg.hillside, title: Hillside, python_name: "fcmseg.napari.sample_menu:hillside"}
    - {id: fcmseg.mountains, title: Mountains, python_name: "fcmseg.napari.sample_menu:mountains"}
    - {id: fcmseg.page, title: Page, python_name: "fcmseg.napari.sample_menu:page"}
  widgets:
    - {command: fcmseg.segment, display_name: Segment}
    - {command: fcmseg.teach, display_name: Teach}
  sample_data:
    - {command: fcmseg.burner, key: burner, display_name: Burner flame (synthetic)}
    - {command: fcmseg.candle, key: candle, display_name: Candle}
    - {command: fcmseg.hillside, key: hillside, display_name: Hillside}
    - {command: fcmseg.mountains, key: mountains, display_name: Mountains}
    - {command: fcmseg.page, key: page, display_name: Shadowed page (synthetic)}
